# The Python package, which is plain Python over the shared libraries. Its libraries.txt is the way to them.
set(EASGD_PYTHON_DIR lib/python3/dist-packages CACHE STRING "Where the Python package goes, under the prefix")
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} easgd/*.py easgd/py.typed)
get_target_property(soversion easgd SOVERSION)
add_custom_target(python_package)
add_dependencies(python_package easgd easgd_model easgd_program)

# PYTHONPATH=build/python gives the package without installing it.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/easgd)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${PROJECT_BINARY_DIR}/python/${source} SYMBOLIC)
endforeach()
file(WRITE ${PROJECT_BINARY_DIR}/python/easgd/libraries.txt "../../libNAME.so.${soversion}\n")

if(SKBUILD)
  # A wheel is this component alone. It cannot hold links, so each library has just one name.
  set(wheel COMPONENT wheel)
  set_target_properties(easgd easgd_model PROPERTIES NO_SONAME ON)
  install(TARGETS easgd easgd_model DESTINATION easgd/native/lib ${wheel})
  install(TARGETS easgd_program DESTINATION easgd/native/bin ${wheel})
  install(TARGETS easgd_program DESTINATION ${SKBUILD_SCRIPTS_DIR} ${wheel})
  install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/easgd-run DESTINATION ${SKBUILD_SCRIPTS_DIR} ${wheel})
  set(destination easgd)
  set(libraries native/lib/libNAME.so)
else()
  set(destination ${EASGD_PYTHON_DIR}/easgd)
  get_filename_component(package ${destination} ABSOLUTE BASE_DIR ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH libraries ${package} ${CMAKE_INSTALL_FULL_LIBDIR}/libNAME.so.${soversion})
endif()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/libraries.txt "${libraries}\n")
install(FILES ${sources} ${CMAKE_CURRENT_BINARY_DIR}/libraries.txt DESTINATION ${destination} ${wheel})

set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3-sklearn, python3-pandas, python3-onnx, python3-mpi4py, python3-torch"
    PARENT_SCOPE)
