! A simulation that calls a surrogate. It swings a pendulum in air twice: with the true acceleration, and with the
! network that pendulum_train.f90 has fitted to it. It needs no MPI:  ./pendulum pendulum.h5
program pendulum
    use, intrinsic :: iso_fortran_env, only: real64
    use easgd_models
    implicit none
    real(real64), parameter :: dt = 0.01_real64
    type(easgd_model) :: surrogate
    character(4096) :: path
    real(real64) :: exact(2), learned(2), acceleration(1) ! a state is the angle and its rate
    integer :: step

    call get_command_argument(1, path)
    call surrogate%load(path)
    exact = [2, 0]
    learned = exact
    do step = 1, 1000
        call advance(exact, -sin(exact(1)) - 0.2_real64*exact(2)*abs(exact(2)))
        call surrogate%predict(learned, acceleration)
        call advance(learned, acceleration(1))
    end do
    print "(a, 2f9.4)", "exact    ", exact
    print "(a, 2f9.4)", "surrogate", learned
    call surrogate%free()

contains

    subroutine advance(state, rate_change)
        real(real64), intent(inout) :: state(2)
        real(real64), intent(in) :: rate_change
        state(2) = state(2) + dt*rate_change
        state(1) = state(1) + dt*state(2)
    end subroutine

end program
