# The install rules, the pkg-config and CMake packages, and the .deb.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rdd)
set(CMAKE_INSTALL_DOCDIR ${CMAKE_INSTALL_DATAROOTDIR}/doc/librdd)

# Two export sets, so that only a user of the static library needs its dependencies' headers.
foreach(kind shared static)
  install(TARGETS rdd_${kind} EXPORT rdd-${kind})
  install(EXPORT rdd-${kind} NAMESPACE rdd:: DESTINATION ${package_folder})
endforeach()
install(DIRECTORY ${RDD_PUBLIC_HEADERS}/ TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY examples TYPE DOC FILES_MATCHING PATTERN *.c PATTERN *.h PATTERN *.sql
  PATTERN bench EXCLUDE)
if(RDD_BUILD_COMMAND)
  install(TARGETS rdd)
  install(FILES driver/command/rdd.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

configure_file(cmake/rdd-config.cmake.in rdd-config.cmake @ONLY)
write_basic_package_version_file(rdd-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/rdd-config.cmake ${PROJECT_BINARY_DIR}/rdd-config-version.cmake
  DESTINATION ${package_folder})

# Paths are relative to the file, so it stays right under `cmake --install --prefix` and CPack.
file(RELATIVE_PATH headers_from_libraries
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries ${RDD_DEPENDENCIES_LDFLAGS} ${MPI_C_LIBRARIES} -pthread -ldl)
list(JOIN private_libraries " " private_libraries)
configure_file(cmake/rdd.pc.in rdd.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/rdd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME librdd)
set(CPACK_PACKAGE_CONTACT "The librdd maintainers")
set(CPACK_PACKAGE_DESCRIPTION
  "The library, its headers, the rdd command, the manual and the example programs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
