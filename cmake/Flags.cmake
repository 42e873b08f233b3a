# Compiler and linker flags for everything this project builds.
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED OFF) # a cluster's GCC 8 builds the library as C17
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # a site's MPI is rarely on the loader's path

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes
  -Wmissing-prototypes -Wvla -Wformat=2 -ffunction-sections -fdata-sections
  -g1 # enough for a backtrace with lines
  $<$<CONFIG:Debug,RelWithDebInfo>:-g2>
  -ffp-contract=off) # a fused multiply-add would make answers differ between hosts
add_link_options(LINKER:--gc-sections LINKER:--as-needed)

# Messages are sent as they lie in memory, so an initialiser must zero the whole of a union. GCC 15
# does that only on request.
include(CheckCCompilerFlag)
check_c_compiler_flag(-fzero-init-padding-bits=unions RDD_CAN_ZERO_UNIONS)
if(RDD_CAN_ZERO_UNIONS)
  add_compile_options(-fzero-init-padding-bits=unions)
endif()

# A function travels to executors as its module's build id and an offset.
set(RDD_BUILD_ID_FLAG -Wl,--build-id)
add_link_options(${RDD_BUILD_ID_FLAG})

if(RDD_WERROR)
  add_compile_options(-Werror)
endif()

if(RDD_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "RDD_FUZZ needs Clang: configure a new folder with -DCMAKE_C_COMPILER=clang")
  endif()
  if(NOT RDD_SANITIZE)
    set(RDD_SANITIZE address,undefined)
  endif()
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

if(RDD_SANITIZE)
  add_compile_options(-fsanitize=${RDD_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${RDD_SANITIZE})
endif()
