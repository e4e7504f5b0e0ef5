! Predicts the rows on standard input, after their count, in each of the four ways: fortran_predict RUN
program fortran_predict
    use, intrinsic :: iso_fortran_env, only: real32, real64
    use easgd_models
    implicit none
    type(easgd_model) :: model
    character(4096) :: path
    real(real64), allocatable :: x(:, :), y(:, :, :)
    real(real32), allocatable :: single(:, :, :)
    integer :: rows, i

    call get_command_argument(1, path)
    call model%load(path)
    read *, rows
    allocate (x(model%inputs(), rows), y(model%outputs(), rows, 2), single(model%outputs(), rows, 2))
    read *, x
    call model%predict(x, y(:, :, 1))
    call model%predict(real(x, real32), single(:, :, 1))
    do i = 1, rows
        call model%predict(x(:, i), y(:, i, 2))
        call model%predict(real(x(:, i), real32), single(:, i, 2))
    end do
    print "(es25.16e3)", y, single
end program
