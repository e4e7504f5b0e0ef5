!> Predicting with the model of a run file, over libeasgd_model. It needs no MPI.
!>
!> A row is a column of a Fortran array: x(inputs, rows) gives y(outputs, rows). As with `allocate`, a call that fails
!> sets `stat` and `errmsg`, and without `stat` stops the program with the message. Threads may share a model.
module easgd_models
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: easgd_model, easgd_version
    public :: easgd_c_matrix, easgd_from_c, easgd_to_c, easgd_report ! for the module easgd

    integer, parameter, public :: EASGD_OK = 0, EASGD_ERR_INPUT = 1, EASGD_ERR_DIVERGED = 2, EASGD_STOPPED = 3, &
                                  EASGD_ERR_CALLBACK = 4, EASGD_ERR_IO = 5, EASGD_ERR_MEMORY = 6, EASGD_ERR_MPI = 7
    integer(c_int), parameter, public :: EASGD_FLOAT64 = 0, EASGD_FLOAT32 = 1

    type, bind(c) :: easgd_c_matrix
        integer(c_size_t) :: rows = 0, columns = 0
        integer(c_int) :: element = EASGD_FLOAT64
        type(c_ptr) :: values = c_null_ptr, starts = c_null_ptr, indices = c_null_ptr
    end type

    type :: easgd_model
        type(c_ptr), private :: address = c_null_ptr
    contains
        procedure :: load, inputs, outputs, classes, input_name, output_name, find_input, predict_sparse
        procedure :: free => free_model
        procedure, private :: predict_row, predict_rows, predict_row_float, predict_rows_float
        generic :: predict => predict_row, predict_rows, predict_row_float, predict_rows_float
    end type

    interface
        integer(c_size_t) function c_inputs(address) bind(c, name="easgd_model_inputs")
            import
            type(c_ptr), value :: address
        end function
        integer(c_size_t) function c_outputs(address) bind(c, name="easgd_model_outputs")
            import
            type(c_ptr), value :: address
        end function
        integer(c_size_t) function c_classes(address) bind(c, name="easgd_model_classes")
            import
            type(c_ptr), value :: address
        end function
        integer(c_size_t) function c_length(address) bind(c, name="strlen")
            import
            type(c_ptr), value :: address
        end function
        type(c_ptr) function c_input_name(address, number) bind(c, name="easgd_model_input_name")
            import
            type(c_ptr), value :: address
            integer(c_size_t), value :: number
        end function
        type(c_ptr) function c_output_name(address, number) bind(c, name="easgd_model_output_name")
            import
            type(c_ptr), value :: address
            integer(c_size_t), value :: number
        end function
        integer(c_int64_t) function c_find_input(address, column, level) bind(c, name="easgd_model_find_input")
            import
            type(c_ptr), value :: address, level
            character(kind=c_char), intent(in) :: column(*)
        end function
        integer(c_int) function c_predict_matrix(model, x, y, classes) bind(c, name="easgd_model_predict_matrix")
            import
            type(c_ptr), value :: model, classes
            type(easgd_c_matrix), intent(in) :: x
            real(c_double), intent(out) :: y(*)
        end function
        type(c_ptr) function c_message() bind(c, name="easgd_model_message")
            import
        end function
        type(c_ptr) function c_version() bind(c, name="easgd_version")
            import
        end function
        integer(c_int) function c_load(path, model) bind(c, name="easgd_model_load")
            import
            character(kind=c_char), intent(in) :: path(*)
            type(c_ptr), intent(out) :: model
        end function
        subroutine c_free(model) bind(c, name="easgd_model_free")
            import
            type(c_ptr), value :: model
        end subroutine
        integer(c_int) function c_predict(model, rows, x, y) bind(c, name="easgd_model_predict")
            import
            type(c_ptr), value :: model
            integer(c_size_t), value :: rows
            real(c_double), intent(in) :: x(*)
            real(c_double), intent(out) :: y(*)
        end function
        integer(c_int) function c_predict_float(model, rows, x, y) bind(c, name="easgd_model_predict_float")
            import
            type(c_ptr), value :: model
            integer(c_size_t), value :: rows
            real(c_float), intent(in) :: x(*)
            real(c_float), intent(out) :: y(*)
        end function
    end interface

contains

    function easgd_to_c(text) result(ended)
        character(*), intent(in) :: text
        character(len_trim(text) + 1, kind=c_char) :: ended
        ended = trim(text)//c_null_char
    end function

    !> A subroutine, because gfortran keeps the length of a function's deferred-length result in static memory.
    subroutine easgd_from_c(address, text)
        type(c_ptr), intent(in) :: address
        character(:), allocatable, intent(out) :: text
        character(kind=c_char), pointer :: letters(:)
        integer :: i
        if (.not. c_associated(address)) then
            text = ""
            return
        end if
        call c_f_pointer(address, letters, [c_length(address)])
        allocate (character(size(letters)) :: text)
        do i = 1, size(letters)
            text(i:i) = letters(i)
        end do
    end subroutine

    subroutine easgd_report(status, message, stat, errmsg)
        integer, intent(in) :: status
        character(*), intent(in) :: message
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(len(message) + 7) :: line
        if (present(stat)) stat = status
        if (status == EASGD_OK) return
        if (present(errmsg)) errmsg = message
        line = "easgd: "//message
        if (.not. present(stat)) error stop line
    end subroutine

    subroutine report(status, stat, errmsg)
        integer(c_int), intent(in) :: status
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(:), allocatable :: message
        if (present(stat)) stat = status
        if (status == EASGD_OK) return
        call easgd_from_c(c_message(), message)
        call easgd_report(status, message, stat, errmsg)
    end subroutine

    function easgd_version() result(text)
        character(:), allocatable :: text
        call easgd_from_c(c_version(), text)
    end function

    !> Frees the model that it held before.
    subroutine load(self, path, stat, errmsg)
        class(easgd_model), intent(inout) :: self
        character(*), intent(in) :: path
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call self%free()
        call report(c_load(easgd_to_c(path), self%address), stat, errmsg)
    end subroutine

    subroutine free_model(self)
        class(easgd_model), intent(inout) :: self
        call c_free(self%address)
        self%address = c_null_ptr
    end subroutine

    integer function inputs(self)
        class(easgd_model), intent(in) :: self
        inputs = int(c_inputs(self%address))
    end function

    !> One for each target, or the probability of each class.
    integer function outputs(self)
        class(easgd_model), intent(in) :: self
        outputs = int(c_outputs(self%address))
    end function

    integer function classes(self)
        class(easgd_model), intent(in) :: self
        classes = int(c_classes(self%address))
    end function

    !> Counted from 1; "" if there is no such input.
    function input_name(self, input) result(text)
        class(easgd_model), intent(in) :: self
        integer, intent(in) :: input
        character(:), allocatable :: text
        call easgd_from_c(c_input_name(self%address, int(input - 1, c_size_t)), text)
    end function

    function output_name(self, output) result(text)
        class(easgd_model), intent(in) :: self
        integer, intent(in) :: output
        character(:), allocatable :: text
        call easgd_from_c(c_output_name(self%address, int(output - 1, c_size_t)), text)
    end function

    !> For a model of a table: the input of a column's number, or that is 1 for a level of a category. The level ""
    !> is that of a missing cell, of a number too. Counted from 1; 0 if there is none.
    integer function find_input(self, column, level)
        class(easgd_model), intent(in) :: self
        character(*), intent(in) :: column
        character(*), intent(in), optional :: level
        character(kind=c_char), allocatable, target :: letters(:)
        type(c_ptr) :: text
        text = c_null_ptr
        if (present(level)) then
            letters = transfer(easgd_to_c(level), [c_null_char])
            text = c_loc(letters)
        end if
        find_input = int(c_find_input(self%address, easgd_to_c(column), text)) + 1
    end function

    !> Row i has values(k, i) at the input places(k, i), and zeros elsewhere. A row's places rise, apart from any
    !> that are 0, which are left out. So a category costs one entry, however many levels it has.
    subroutine predict_sparse(self, places, values, y, stat, errmsg)
        class(easgd_model), intent(in) :: self
        integer, intent(in) :: places(:, :)
        real(c_double), intent(in) :: values(:, :)
        real(c_double), intent(out) :: y(:, :)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int64_t), allocatable, target :: starts(:)
        integer(c_int32_t), allocatable, target :: indices(:)
        real(c_double), allocatable, target :: entries(:)
        type(easgd_c_matrix) :: x
        integer :: i
        if (any(shape(places) /= shape(values))) then
            call easgd_report(EASGD_ERR_INPUT, "places and values must have one shape", stat, errmsg)
            return
        end if
        if (.not. fits(self, [self%inputs(), size(places, 2)], shape(y), stat, errmsg)) return
        allocate (starts(size(places, 2) + 1))
        starts(1) = 0
        do i = 1, size(places, 2)
            starts(i + 1) = starts(i) + count(places(:, i) /= 0)
        end do
        ! One more than is used, since c_loc takes no empty array.
        indices = int([pack(places, places /= 0) - 1, 0], c_int32_t)
        entries = [pack(values, places /= 0), 0.0_c_double]
        x = easgd_c_matrix(size(places, 2, c_size_t), int(self%inputs(), c_size_t), EASGD_FLOAT64, c_loc(entries), &
                           c_loc(starts), c_loc(indices))
        call report(c_predict_matrix(self%address, x, y, c_null_ptr), stat, errmsg)
    end subroutine

    !> A model that is not loaded fits, and is refused by the library.
    logical function fits(self, x_shape, y_shape, stat, errmsg)
        class(easgd_model), intent(in) :: self
        integer, intent(in) :: x_shape(2), y_shape(2)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(200) :: message
        integer :: wanted(2)
        wanted = [self%inputs(), self%outputs()]
        fits = wanted(1) == 0 .or. (x_shape(1) == wanted(1) .and. all(y_shape == [wanted(2), x_shape(2)]))
        if (fits) return
        write (message, "(*(a, i0))") "x is ", x_shape(1), " x ", x_shape(2), " and y is ", y_shape(1), " x ", &
            y_shape(2), ", but the model takes ", wanted(1), " x rows, and gives ", wanted(2), " x rows"
        call easgd_report(EASGD_ERR_INPUT, trim(message), stat, errmsg)
    end function

    subroutine predict_row(self, x, y, stat, errmsg)
        class(easgd_model), intent(in) :: self
        real(c_double), intent(in) :: x(:)
        real(c_double), intent(out) :: y(:)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        if (fits(self, [size(x), 1], [size(y), 1], stat, errmsg)) &
            call report(c_predict(self%address, 1_c_size_t, x, y), stat, errmsg)
    end subroutine

    subroutine predict_rows(self, x, y, stat, errmsg)
        class(easgd_model), intent(in) :: self
        real(c_double), intent(in) :: x(:, :)
        real(c_double), intent(out) :: y(:, :)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        if (fits(self, shape(x), shape(y), stat, errmsg)) &
            call report(c_predict(self%address, size(x, 2, c_size_t), x, y), stat, errmsg)
    end subroutine

    subroutine predict_row_float(self, x, y, stat, errmsg)
        class(easgd_model), intent(in) :: self
        real(c_float), intent(in) :: x(:)
        real(c_float), intent(out) :: y(:)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        if (fits(self, [size(x), 1], [size(y), 1], stat, errmsg)) &
            call report(c_predict_float(self%address, 1_c_size_t, x, y), stat, errmsg)
    end subroutine

    subroutine predict_rows_float(self, x, y, stat, errmsg)
        class(easgd_model), intent(in) :: self
        real(c_float), intent(in) :: x(:, :)
        real(c_float), intent(out) :: y(:, :)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        if (fits(self, shape(x), shape(y), stat, errmsg)) &
            call report(c_predict_float(self%address, size(x, 2, c_size_t), x, y), stat, errmsg)
    end subroutine

end module
