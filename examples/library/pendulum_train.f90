! Fits a network to the acceleration of a pendulum in air, for pendulum.f90:  mpirun -np 3 ./pendulum_train
program pendulum_train
    use, intrinsic :: iso_fortran_env, only: real64
    use mpi_f08
    use easgd
    implicit none
    integer, parameter :: side = 64
    type(easgd_handle) :: job
    type(easgd_result) :: fitted
    real(real64) :: states(2, side**2), accelerations(side**2)
    integer :: i, j

    call easgd_prepare_mpi()
    call MPI_Init()
    do concurrent(i=1:side, j=1:side)
        states(:, (i - 1)*side + j) = 5*([i, j] - 0.5_real64)/side - 2.5_real64
    end do
    accelerations = -sin(states(1, :)) - 0.2_real64*states(2, :)*abs(states(2, :))

    call job%create(EASGD_FOR_TRAINING, MPI_COMM_WORLD%MPI_VAL)
    call job%set("hidden", "32,32")
    call job%set("activation", "gelu")
    call job%set("epochs", 100)
    call job%set("out", "pendulum.h5")
    call job%set("force", .true.)
    call job%train(states, accelerations)
    fitted = job%last_result()
    if (job%rank() == 0) print "(3a, es8.2)", "wrote ", fitted%run, ", with a loss of ", fitted%train_loss
    call job%destroy()
    call MPI_Finalize()
end program
