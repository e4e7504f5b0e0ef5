# What `cmake --install` puts in place. The installed tree can be moved as a whole.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Libraries from modules or conda are found at run time with no LD_LIBRARY_PATH. The system's need no help.
set(run_path "")
foreach(library ${MPI_C_LIBRARIES} ${HDF5_C_LIBRARIES} ${matrix_libraries} ${LIBRARIES_LINK_LIBRARIES} ${ZLIB_LIBRARIES})
  get_filename_component(folder ${library} DIRECTORY)
  if(IS_ABSOLUTE "${folder}" AND NOT folder MATCHES "^(/usr)?/lib")
    list(APPEND run_path ${folder})
  endif()
endforeach()
list(REMOVE_DUPLICATES run_path)
set_property(TARGET easgd easgd_model easgd_program APPEND PROPERTY INSTALL_RPATH ${run_path})

install(TARGETS easgd_program)
install(PROGRAMS scripts/easgd-run TYPE BIN)
install(TARGETS easgd easgd_model EXPORT easgd_targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/easgd.h include/easgd_model.h include/easgd_status.h TYPE INCLUDE)
install(DIRECTORY configs slurm examples DESTINATION ${CMAKE_INSTALL_DATADIR}/easgd USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The program writes its own manual and completions, from the option table.
function(install_reference format file destination)
  add_custom_command(OUTPUT ${file} DEPENDS easgd_program VERBATIM
                     COMMAND sh -c "\"$0\" reference $1 > \"$2.new\" && mv \"$2.new\" \"$2\""
                             $<TARGET_FILE:easgd_program> ${format} ${file})
  add_custom_target(reference_${format} ALL DEPENDS ${file})
  install(FILES ${PROJECT_BINARY_DIR}/${file} DESTINATION ${destination} ${ARGN})
endfunction()
install_reference(man easgd.1 ${CMAKE_INSTALL_MANDIR}/man1)
install_reference(bash easgd.bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME easgd)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/easgd)
install(EXPORT easgd_targets NAMESPACE easgd:: FILE easgd-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(easgd-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/easgd-config.cmake ${PROJECT_BINARY_DIR}/easgd-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE pc_mpi_cflags)
list(JOIN pc_mpi_cflags " " pc_mpi_cflags)
list(JOIN MPI_C_LIBRARIES " " pc_mpi_libs)

function(install_pkg_config name description cflags libs)
  configure_file(cmake/easgd.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_pkg_config(easgd "${PROJECT_DESCRIPTION}" "${pc_mpi_cflags} -DOMPI_SKIP_MPICXX" "-leasgd ${pc_mpi_libs}")
install_pkg_config(easgd-model "Predictions from a model of easgd, without MPI" "" -leasgd_model)

# A compiled module suits only its own compiler, so the sources go with it.
set(fortran_folder ${CMAKE_INSTALL_INCLUDEDIR}/easgd/fortran)
install(FILES bindings/fortran/easgd_models.f90 bindings/fortran/easgd.f90 DESTINATION ${fortran_folder})
if(TARGET easgd_fortran)
  install(TARGETS easgd_fortran easgd_model_fortran EXPORT easgd_targets INCLUDES DESTINATION ${fortran_folder})
  install(DIRECTORY ${PROJECT_BINARY_DIR}/fortran/ DESTINATION ${fortran_folder})
  set(pc_modules "-I\${includedir}/easgd/fortran")
  install_pkg_config(easgd-fortran "The Fortran module easgd" ${pc_modules}
                     "-leasgd_fortran -leasgd_model_fortran -leasgd")
  install_pkg_config(easgd-model-fortran "The Fortran module easgd_models, without MPI" ${pc_modules}
                     "-leasgd_model_fortran -leasgd_model")
endif()
