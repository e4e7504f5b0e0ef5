! Predicts rows of a table from standard input, after their count and the fill of ages: fortran_table RUN
! A row is an age, which is negative if missing, and a shop.
program fortran_table
    use, intrinsic :: iso_fortran_env, only: real64
    use easgd_models
    implicit none
    type(easgd_model) :: model
    character(4096) :: path
    character(32) :: shop
    integer, allocatable :: places(:, :)
    real(real64), allocatable :: values(:, :), y(:, :)
    real(real64) :: age, fill
    integer :: rows, i

    call get_command_argument(1, path)
    call model%load(path)
    read *, rows, fill
    allocate (places(3, rows), values(3, rows), y(model%outputs(), rows))
    do i = 1, rows
        read *, age, shop
        places(:, i) = [model%find_input("age"), merge(model%find_input("age", ""), 0, age < 0), &
                        model%find_input("shop", shop)]
        values(:, i) = [merge(fill, age, age < 0), 1.0_real64, 1.0_real64]
    end do
    call model%predict_sparse(places, values, y)
    print "(es25.16e3)", y
end program
