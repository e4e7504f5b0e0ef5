! The module easgd, on any number of ranks. Alone, it also has the library start workers.
module functions
    use, intrinsic :: iso_fortran_env, only: real64
    use easgd
    implicit none
contains
    ! The mean of |x - row|^2 / 2 over the rows from 1 to 9, whose minimum is at 5.
    subroutine to_rows(step, x, loss, gradient)
        type(easgd_step), intent(in) :: step
        real(real64), intent(in) :: x(:)
        real(real64), intent(out) :: loss, gradient(:)
        integer :: i
        if (step%worker < 1 .or. step%worker > step%workers) error stop "workers count from 1"
        gradient = x - real(sum(step%rows), real64)/size(step%rows)
        loss = sum([(sum((x - step%rows(i))**2), i=1, size(step%rows))])/2/size(step%rows)
    end subroutine

    subroutine validate(center, loss, accuracy)
        real(real64), intent(in) :: center(:)
        real(real64), intent(inout) :: loss, accuracy
        loss = center(2)
        accuracy = 1
    end subroutine

    subroutine expect(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (.not. holds) error stop what
    end subroutine
end module

program fortran_jobs
    use, intrinsic :: ieee_arithmetic
    use functions
    implicit none
    type(easgd_handle) :: job
    type(easgd_result) :: found
    real(real64) :: a(50, 2), b(50)
    character(300) :: message
    integer :: status, k

    a(:, 1) = [(sin(real(k, real64)), k=1, 50)]
    a(:, 2) = [(k/10.0_real64, k=1, 50)]
    b = 2*a(:, 1) - 3*a(:, 2) + 1
    call minimising()
    call sessions()
    call solving()
    call training()
    if (job%rank() == 0) print "(2a)", "all is well with easgd ", easgd_version()
    call job%destroy()
    call job%set("lr", 1, stat=status, errmsg=message)
    call expect(status == EASGD_ERR_INPUT .and. message == "there is no handle", "a destroyed handle")

contains

    subroutine minimising()
        real(real64) :: x(2)
        x = 0
        call job%create(EASGD_FOR_MINIMIZING)
        call job%set("rows", 9)
        call job%set("learning", 1, stat=status, errmsg=message)
        call expect(status == EASGD_ERR_INPUT .and. index(message, "unknown option") > 0, "a wrong option")
        call job%set_bounds([-huge(x), -huge(x)], [huge(x), 2.0_real64])
        call job%minimize(x, to_rows, validate)
        found = job%last_result()
        call expect(all(abs(x - [5, 2]) < 1e-4), "the bounded minimum")
        call expect(found%status == "finished" .and. abs(found%validation_loss - 2) < 1e-4, "its result")
    end subroutine

    subroutine sessions()
        real(real64), target :: x(2), state(3)
        real(real64) :: loss, gradient(2)
        type(easgd_step) :: step
        integer :: way
        call job%create(EASGD_FOR_MINIMIZING)
        call job%set("rows", 9)
        call job%set("steps", 2000)
        call job%set("lr", 0.1)
        call job%register_state(state)
        do way = 1, 3
            x = 0
            call job%begin(x, own_optimizer=way == 1)
            do while (job%next(step))
                call to_rows(step, x, loss, gradient)
                if (way == 1) x = x - step%learning_rate*gradient
                if (way == 1) call job%exchange(loss)
                if (way > 1) call job%apply(loss, gradient(:4 - way))
            end do
            call job%end(status, message)
            if (way < 3) call expect(status == EASGD_OK .and. all(abs(x - 5) < 1e-2), "a session")
        end do
        call expect(status /= EASGD_OK .and. message == "size(gradient) is 1, but size(x) is 2", message)
    end subroutine

    subroutine solving()
        real(real64) :: x(3)
        x = 0
        call job%create(EASGD_FOR_SOLVING)
        call job%set("intercept", .true.)
        call job%set("tol", 1d-9)
        call job%solve(a, b(2:), x, status, message)
        call expect(status == EASGD_ERR_INPUT .and. message == "size(a, 1) is 50, but size(b, 1) is 49", message)
        if (job%ranks() == 1) call job%set("workers", 2)
        call job%solve(a, b, x)
        found = job%last_result()
        call expect(all(abs(x - [2, -3, 1]) < 1e-8) .and. found%residual_norm < 1e-8, "the solution")
        call expect(found%workers > 1, "the ranks of a solve")
    end subroutine

    subroutine training()
        type(easgd_model) :: model
        real(real64) :: y(2, 50), predicted(2, 50), spoilt(2, 50)
        y = transpose(reshape([b, -b], [50, 2]))
        call job%create(EASGD_FOR_TRAINING)
        call job%set("model", "linear")
        call job%set("l2", 0)
        if (job%ranks() == 1) call job%set("workers", 2)
        spoilt = transpose(a)
        spoilt(2, 7) = ieee_value(0.0_real64, ieee_quiet_nan)
        call job%train(spoilt, b, stat=status, errmsg=message)
        call expect(status == EASGD_ERR_INPUT .and. index(message, "x[6, 1] is NaN") > 0, message)
        call job%train(transpose(a), y, weights=a(:, 2))
        found = job%last_result()
        call expect(found%workers == 2, "the workers of a training")
        if (job%rank() > 0) return
        call model%load(found%run)
        call model%predict(transpose(a), predicted)
        call expect(all(abs(predicted - y) < 0.02) .and. model%input_name(2) == "x2", "the predictions")
        call model%predict(a, predicted, status, message)
        call expect(status == EASGD_ERR_INPUT .and. index(message, "x is 50 x 2 and y is 2 x 50") == 1, message)
        call model%predict(spoilt, predicted, status, message)
        call expect(status == EASGD_ERR_INPUT .and. index(message, "is NaN") > 0, message)
        call model%free()
        call model%predict(y, predicted, status, message)
        call expect(status == EASGD_ERR_INPUT .and. index(message, "not loaded") > 0, message)
    end subroutine

end program
