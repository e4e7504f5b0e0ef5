!> libeasgd from Fortran: minimising, sessions, training and solving. It also gives all of easgd_models, and reports
!> failures as that does. Rows and workers are counted from 1.
module easgd
    use, intrinsic :: iso_c_binding
    use easgd_models
    implicit none
    private
    public :: easgd_handle, easgd_step, easgd_result, easgd_gradient, easgd_validation, easgd_model, easgd_version
    public :: easgd_prepare_mpi, easgd_request_stop
    public :: EASGD_OK, EASGD_ERR_INPUT, EASGD_ERR_DIVERGED, EASGD_STOPPED, EASGD_ERR_CALLBACK, EASGD_ERR_IO, &
              EASGD_ERR_MEMORY, EASGD_ERR_MPI

    !> Fortran ignores case, and C's names for these are also those of its functions.
    integer, parameter, public :: EASGD_FOR_MINIMIZING = 0, EASGD_FOR_TRAINING = 1, EASGD_FOR_SOLVING = 2

    !> `fraction` and `learning_rate` are set in a session alone.
    type :: easgd_step
        integer :: worker = 0, workers = 0
        integer(c_int64_t) :: step = 0 !< steps that this worker has taken before this one
        integer(c_int64_t), allocatable :: rows(:) !< empty without the option "rows"
        real(c_double) :: fraction = 0, learning_rate = 0
    end type

    !> As in easgd.h. Its texts are empty if the last job did not start.
    type :: easgd_result
        character(:), allocatable :: status, reason, run, summary
        integer(c_int64_t) :: steps = 0
        integer :: workers = 0
        real(c_double) :: epochs = 0, seconds = 0, train_loss = 0, validation_loss = 0, validation_accuracy = 0, &
                          residual_norm = 0, rank = 0, condition = 0, estimated_error = 0
    end type

    abstract interface
        subroutine easgd_gradient(step, x, loss, gradient)
            import
            type(easgd_step), intent(in) :: step
            real(c_double), intent(in) :: x(:)
            real(c_double), intent(out) :: loss, gradient(:)
        end subroutine
        !> Sets either figure or both.
        subroutine easgd_validation(center, loss, accuracy)
            import
            real(c_double), intent(in) :: center(:)
            real(c_double), intent(inout) :: loss, accuracy
        end subroutine
    end interface

    type :: callbacks
        procedure(easgd_gradient), pointer, nopass :: gradient => null()
        procedure(easgd_validation), pointer, nopass :: validation => null()
    end type

    type :: easgd_handle
        type(c_ptr), private :: address = c_null_ptr
        integer(c_size_t), private :: n = 0 !< of the session
    contains
        procedure :: create, destroy, ranks, last_result, set_bounds, register_state, minimize
        procedure :: begin, next, apply, exchange, fail
        procedure :: rank => own_rank
        procedure :: end => end_session
        procedure, private :: set_text, set_integer, set_real, set_float, set_logical
        generic :: set => set_text, set_integer, set_real, set_float, set_logical
        procedure, private :: train_one, train_several, solve_one, solve_several
        generic :: train => train_one, train_several
        generic :: solve => solve_one, solve_several
    end type

    type, bind(c) :: c_batch
        integer(c_int) :: worker, workers
        integer(c_int64_t) :: step
        integer(c_size_t) :: n
        type(c_ptr) :: rows
        integer(c_size_t) :: count
    end type

    type, bind(c) :: c_step
        integer(c_int) :: worker, workers
        integer(c_int64_t) :: step
        type(c_ptr) :: rows
        integer(c_size_t) :: count
        real(c_double) :: fraction, learning_rate
    end type

    type, bind(c) :: c_result
        type(c_ptr) :: status, reason, run, summary
        integer(c_int64_t) :: steps
        integer(c_int) :: workers
        real(c_double) :: figures(9)
    end type

    type, bind(c) :: c_data
        type(easgd_c_matrix) :: x
        type(c_ptr) :: y = c_null_ptr
        integer(c_size_t) :: targets = 0
        type(c_ptr) :: weights = c_null_ptr, class_names = c_null_ptr
        integer(c_size_t) :: class_count = 0
        type(c_ptr) :: target_names = c_null_ptr
        integer(c_size_t) :: axes(3) = 0
    end type

    interface
        integer(c_int) function c_rank(handle) bind(c, name="easgd_rank")
            import
            type(c_ptr), value :: handle
        end function
        integer(c_int) function c_ranks(handle) bind(c, name="easgd_ranks")
            import
            type(c_ptr), value :: handle
        end function
        integer(c_int) function c_end(handle) bind(c, name="easgd_end")
            import
            type(c_ptr), value :: handle
        end function
        type(c_ptr) function c_message(handle) bind(c, name="easgd_message")
            import
            type(c_ptr), value :: handle
        end function
        type(c_ptr) function c_last_result(handle) bind(c, name="easgd_last_result")
            import
            type(c_ptr), value :: handle
        end function
        type(c_ptr) function c_next(handle) bind(c, name="easgd_next")
            import
            type(c_ptr), value :: handle
        end function
        subroutine easgd_prepare_mpi() bind(c)
        end subroutine
        subroutine easgd_request_stop() bind(c)
        end subroutine
        integer(c_int) function c_create(job, comm, handle) bind(c, name="easgd_create_fortran")
            import
            integer(c_int), value :: job, comm
            type(c_ptr), intent(out) :: handle
        end function
        integer(c_int) function c_create_world(job, handle) bind(c, name="easgd_create_world")
            import
            integer(c_int), value :: job
            type(c_ptr), intent(out) :: handle
        end function
        subroutine c_destroy(handle) bind(c, name="easgd_destroy")
            import
            type(c_ptr), value :: handle
        end subroutine
        integer(c_int) function c_set(handle, key, text) bind(c, name="easgd_set")
            import
            type(c_ptr), value :: handle
            character(kind=c_char), intent(in) :: key(*), text(*)
        end function
        integer(c_int) function c_set_bounds(handle, n, lower, upper) bind(c, name="easgd_set_bounds")
            import
            type(c_ptr), value :: handle
            integer(c_size_t), value :: n
            real(c_double), intent(in) :: lower(*), upper(*)
        end function
        integer(c_int) function c_register_state(handle, memory, bytes) bind(c, name="easgd_register_state")
            import
            type(c_ptr), value :: handle, memory
            integer(c_size_t), value :: bytes
        end function
        subroutine c_set_validation(handle, validation, user) bind(c, name="easgd_set_validation")
            import
            type(c_ptr), value :: handle, user
            type(c_funptr), value :: validation
        end subroutine
        integer(c_int) function c_minimize(handle, n, x, gradient, user) bind(c, name="easgd_minimize")
            import
            type(c_ptr), value :: handle, user
            integer(c_size_t), value :: n
            real(c_double), intent(inout) :: x(*)
            type(c_funptr), value :: gradient
        end function
        integer(c_int) function c_begin(handle, element, n, x, optimizer) bind(c, name="easgd_begin")
            import
            type(c_ptr), value :: handle, x
            integer(c_int), value :: element, optimizer
            integer(c_size_t), value :: n
        end function
        integer(c_int) function c_apply(handle, loss, gradient) bind(c, name="easgd_apply")
            import
            type(c_ptr), value :: handle
            real(c_double), value :: loss
            real(c_double), intent(in) :: gradient(*)
        end function
        integer(c_int) function c_exchange(handle, loss) bind(c, name="easgd_exchange")
            import
            type(c_ptr), value :: handle
            real(c_double), value :: loss
        end function
        subroutine c_fail(handle, message) bind(c, name="easgd_fail")
            import
            type(c_ptr), value :: handle
            character(kind=c_char), intent(in) :: message(*)
        end subroutine
        integer(c_int) function c_train(handle, rows, validation) bind(c, name="easgd_train")
            import
            type(c_ptr), value :: handle, validation
            type(c_data), intent(in) :: rows
        end function
        integer(c_int) function c_solve(handle, system, n, solution) bind(c, name="easgd_solve")
            import
            type(c_ptr), value :: handle
            type(c_data), intent(in) :: system
            integer(c_size_t), value :: n
            real(c_double), intent(inout) :: solution(*)
        end function
    end interface

contains

    subroutine report(self, status, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        integer(c_int), intent(in) :: status
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(:), allocatable :: message
        call easgd_from_c(c_message(self%address), message)
        call easgd_report(status, message, stat, errmsg)
    end subroutine

    logical function same_size(first, first_size, second, second_size, stat, errmsg)
        character(*), intent(in) :: first, second
        integer, intent(in) :: first_size, second_size
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(200) :: message
        same_size = first_size == second_size
        if (same_size) return
        write (message, "(2(a, ' is ', i0, :, ', but '))") first, first_size, second, second_size
        call easgd_report(EASGD_ERR_INPUT, trim(message), stat, errmsg)
    end function

    !> Collective. `comm` is the integer of mpif.h or of the module mpi; with mpi_f08 give comm%MPI_VAL. Without it, the
    !> handle has all the launcher's ranks, or this process alone, and MPI need not have been started.
    subroutine create(self, job, comm, stat, errmsg)
        class(easgd_handle), intent(inout) :: self
        integer, intent(in) :: job
        integer, intent(in), optional :: comm
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: status
        call self%destroy()
        if (present(comm)) then
            status = c_create(int(job, c_int), int(comm, c_int), self%address)
        else
            status = c_create_world(int(job, c_int), self%address)
        end if
        call report(self, status, stat, errmsg)
    end subroutine

    !> Collective.
    subroutine destroy(self)
        class(easgd_handle), intent(inout) :: self
        call c_destroy(self%address)
        self%address = c_null_ptr
    end subroutine

    !> From 0, as in MPI.
    integer function own_rank(self)
        class(easgd_handle), intent(in) :: self
        own_rank = c_rank(self%address)
    end function

    integer function ranks(self)
        class(easgd_handle), intent(in) :: self
        ranks = c_ranks(self%address)
    end function

    subroutine set_text(self, key, value, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        character(*), intent(in) :: key, value
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call report(self, c_set(self%address, easgd_to_c(key), easgd_to_c(value)), stat, errmsg)
    end subroutine

    subroutine set_integer(self, key, value, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        character(*), intent(in) :: key
        integer, intent(in) :: value
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(32) :: text
        write (text, "(i0)") value
        call self%set(key, text, stat, errmsg)
    end subroutine

    subroutine set_real(self, key, value, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        character(*), intent(in) :: key
        real(c_double), intent(in) :: value
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(32) :: text
        write (text, "(es25.16e3)") value
        call self%set(key, adjustl(text), stat, errmsg)
    end subroutine

    !> To the digits that it has, so that 0.1 is 0.1.
    subroutine set_float(self, key, value, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        character(*), intent(in) :: key
        real(c_float), intent(in) :: value
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(32) :: text
        write (text, "(es15.6e3)") value
        call self%set(key, adjustl(text), stat, errmsg)
    end subroutine

    subroutine set_logical(self, key, value, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        character(*), intent(in) :: key
        logical, intent(in) :: value
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call self%set(key, merge("true ", "false", value), stat, errmsg)
    end subroutine

    !> An entry may be infinite, or huge(1d0).
    subroutine set_bounds(self, lower, upper, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        real(c_double), intent(in) :: lower(:), upper(:)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        if (same_size("size(lower)", size(lower), "size(upper)", size(upper), stat, errmsg)) &
            call report(self, c_set_bounds(self%address, size(lower, kind=c_size_t), lower, upper), stat, errmsg)
    end subroutine

    !> Each worker's checkpoints will hold the array, which must be a target that outlives the run.
    subroutine register_state(self, state, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        real(c_double), pointer, contiguous, intent(in) :: state(:)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        if (present(stat)) stat = EASGD_OK
        if (size(state) > 0) call report(self, c_register_state(self%address, c_loc(state), &
                                                                size(state, kind=c_size_t)*c_sizeof(0.0_c_double)), &
                                         stat, errmsg)
    end subroutine

    function last_result(self) result(found)
        class(easgd_handle), intent(in) :: self
        type(easgd_result) :: found
        type(c_result), pointer :: given
        found = easgd_result("", "", "", "")
        if (.not. c_associated(c_last_result(self%address))) return
        call c_f_pointer(c_last_result(self%address), given)
        associate (figure => given%figures)
            found = easgd_result("", "", "", "", given%steps, given%workers, figure(1), figure(2), figure(3), figure(4), &
                                 figure(5), figure(6), figure(7), figure(8), figure(9))
        end associate
        call easgd_from_c(given%status, found%status)
        call easgd_from_c(given%reason, found%reason)
        call easgd_from_c(given%run, found%run)
        call easgd_from_c(given%summary, found%summary)
    end function

    subroutine take_step(given, step)
        type(c_step), intent(in) :: given
        type(easgd_step), intent(inout) :: step
        integer(c_int64_t), pointer :: rows(:)
        step%worker = given%worker + 1
        step%workers = given%workers
        step%step = given%step
        step%fraction = given%fraction
        step%learning_rate = given%learning_rate
        if (given%count > 0) then
            call c_f_pointer(given%rows, rows, [given%count])
            step%rows = rows + 1
        else
            step%rows = [integer(c_int64_t) ::]
        end if
    end subroutine

    integer(c_int) function call_gradient(user, batch, x, loss, gradient) bind(c, name="")
        type(c_ptr), value :: user
        type(c_batch), intent(in) :: batch
        real(c_double), intent(in) :: x(batch%n)
        real(c_double), intent(out) :: loss, gradient(batch%n)
        type(callbacks), pointer :: given
        type(easgd_step) :: step
        call c_f_pointer(user, given)
        call take_step(c_step(batch%worker, batch%workers, batch%step, batch%rows, batch%count, 0, 0), step)
        call given%gradient(step, x, loss, gradient)
        call_gradient = 0
    end function

    integer(c_int) function call_validation(user, n, center, loss, accuracy) bind(c, name="")
        type(c_ptr), value :: user
        integer(c_size_t), value :: n
        real(c_double), intent(in) :: center(n)
        real(c_double), intent(inout) :: loss, accuracy
        type(callbacks), pointer :: given
        call c_f_pointer(user, given)
        call given%validation(center, loss, accuracy)
        call_validation = 0
    end function

    !> Collective. x is the start on rank 0 and, on return, the center on every rank.
    subroutine minimize(self, x, gradient, validation, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        real(c_double), intent(inout) :: x(:)
        procedure(easgd_gradient) :: gradient
        procedure(easgd_validation), optional :: validation
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(callbacks), target :: given
        integer(c_int) :: status
        given%gradient => gradient
        if (present(validation)) then
            given%validation => validation
            call c_set_validation(self%address, c_funloc(call_validation), c_loc(given))
        end if
        status = c_minimize(self%address, size(x, kind=c_size_t), x, c_funloc(call_gradient), c_loc(given))
        call c_set_validation(self%address, c_null_funptr, c_null_ptr)
        call report(self, status, stat, errmsg)
    end subroutine

    !> Collective. x must be a target, since the library changes it in the calls that follow.
    subroutine begin(self, x, own_optimizer, stat, errmsg)
        class(easgd_handle), intent(inout) :: self
        real(c_double), pointer, contiguous, intent(in) :: x(:)
        logical, intent(in) :: own_optimizer
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(c_ptr) :: address
        address = c_null_ptr
        self%n = 0
        if (associated(x)) self%n = size(x, kind=c_size_t)
        if (self%n > 0) address = c_loc(x)
        call report(self, c_begin(self%address, EASGD_FLOAT64, self%n, address, merge(1_c_int, 0_c_int, own_optimizer)), &
                    stat, errmsg)
    end subroutine

    !> False when the run is over or has failed; `end` says which.
    logical function next(self, step)
        class(easgd_handle), intent(in) :: self
        type(easgd_step), intent(inout) :: step
        type(c_ptr) :: address
        type(c_step), pointer :: given
        address = c_next(self%address)
        next = c_associated(address)
        if (.not. next) return
        call c_f_pointer(address, given)
        call take_step(given, step)
    end function

    !> A failure here and in `exchange` ends the loop on every rank, and `end` reports it.
    subroutine apply(self, loss, gradient)
        class(easgd_handle), intent(in) :: self
        real(c_double), intent(in) :: loss, gradient(:)
        integer :: status
        character(200) :: message
        if (same_size("size(gradient)", size(gradient), "size(x)", int(self%n), status, message)) then
            status = c_apply(self%address, loss, gradient)
        else
            call self%fail(message)
        end if
    end subroutine

    subroutine exchange(self, loss)
        class(easgd_handle), intent(in) :: self
        real(c_double), intent(in) :: loss
        integer :: status
        status = c_exchange(self%address, loss)
    end subroutine

    subroutine fail(self, message)
        class(easgd_handle), intent(in) :: self
        character(*), intent(in) :: message
        call c_fail(self%address, easgd_to_c(message))
    end subroutine

    !> Collective. x is then the center on every rank.
    subroutine end_session(self, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call report(self, c_end(self%address), stat, errmsg)
    end subroutine

    !> The arrays must outlive it. Empty ones have no address, and the library refuses those.
    type(c_data) function data_of(x, y, weights)
        real(c_double), intent(in), target, contiguous :: x(:, :), y(:, :)
        real(c_double), intent(in), target, contiguous, optional :: weights(:)
        data_of = c_data(easgd_c_matrix(size(x, 2, c_size_t), size(x, 1, c_size_t)), targets=size(y, 1, c_size_t))
        if (size(x) > 0) data_of%x%values = c_loc(x)
        if (size(y) > 0) data_of%y = c_loc(y)
        if (present(weights) .and. size(y) > 0) data_of%weights = c_loc(weights)
    end function

    !> Collective; every rank gives the same x(features, rows) and y(targets, rows). last_result() names the run file.
    subroutine train_several(self, x, y, weights, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        real(c_double), intent(in), target, contiguous :: x(:, :), y(:, :)
        real(c_double), intent(in), target, contiguous, optional :: weights(:)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        if (.not. same_size("size(x, 2)", size(x, 2), "the number of rows in y", size(y, 2), stat, errmsg)) return
        if (present(weights)) then
            if (.not. same_size("size(x, 2)", size(x, 2), "size(weights)", size(weights), stat, errmsg)) return
        end if
        call report(self, c_train(self%address, data_of(x, y, weights), c_null_ptr), stat, errmsg)
    end subroutine

    subroutine train_one(self, x, y, weights, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        real(c_double), intent(in), contiguous :: x(:, :), y(:)
        real(c_double), intent(in), contiguous, optional :: weights(:)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call self%train(x, reshape(y, [1, size(y)]), weights, stat, errmsg)
    end subroutine

    !> Collective; every rank gives the same a(m, n) and b(m, k), as LAPACK has them. x is (n, k), or (n + 1, k) with
    !> the option intercept.
    subroutine solve_several(self, a, b, x, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        real(c_double), intent(in) :: a(:, :), b(:, :)
        real(c_double), intent(inout) :: x(:, :)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        real(c_double), allocatable, target :: a_rows(:, :), b_rows(:, :), x_rows(:, :)
        integer(c_int) :: status
        if (.not. same_size("size(a, 1)", size(a, 1), "size(b, 1)", size(b, 1), stat, errmsg)) return
        if (.not. same_size("size(b, 2)", size(b, 2), "size(x, 2)", size(x, 2), stat, errmsg)) return
        allocate (a_rows, source=transpose(a))
        allocate (b_rows, source=transpose(b))
        allocate (x_rows, source=transpose(x))
        status = c_solve(self%address, data_of(a_rows, b_rows), size(x, kind=c_size_t), x_rows)
        x = transpose(x_rows)
        call report(self, status, stat, errmsg)
    end subroutine

    subroutine solve_one(self, a, b, x, stat, errmsg)
        class(easgd_handle), intent(in) :: self
        real(c_double), intent(in) :: a(:, :), b(:)
        real(c_double), intent(inout) :: x(:)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        real(c_double), allocatable :: column(:, :)
        allocate (column, source=reshape(x, [size(x), 1]))
        call self%solve(a, reshape(b, [size(b), 1]), column, stat, errmsg)
        x = column(:, 1)
    end subroutine

end module
