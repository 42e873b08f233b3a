# Fails if a source file includes a header from a later layer than its own. The build runs this with
# `cmake -P`, from the top folder.

# Lowest first. The folders of one entry may include each other.
set(layers
  runtime/include
  runtime/base
  runtime/data
  runtime/text
  runtime/plan
  runtime/net
  runtime/launch
  storage/codec
  storage/blocks
  storage/shuffle
  storage/formats
  executor
  driver/core
  driver/engine
  driver/api
  driver/sql
  driver/report
  driver/command)

function(layer_of path result)
  set(rank 0)
  foreach(layer ${layers})
    if(path MATCHES "^(${layer})/")
      set(${result} ${rank} PARENT_SCOPE)
      return()
    endif()
    math(EXPR rank "${rank} + 1")
  endforeach()
  message(FATAL_ERROR "${path} is in no layer of cmake/CheckIncludes.cmake")
endfunction()

set(top "(runtime|storage|executor|driver)")
file(GLOB_RECURSE sources RELATIVE ${CMAKE_SOURCE_DIR} runtime/*.[chy] storage/*.[chy]
  executor/*.[chy] driver/*.[chy])
foreach(source ${sources})
  layer_of(${source} own)
  file(STRINGS ${source} includes REGEX "^#include \"(${top}|\\.\\.)/")
  foreach(line ${includes})
    string(REGEX REPLACE "^#include \"([^\"]*)\".*" "\\1" header "${line}")
    layer_of(${header} included)
    if(included GREATER own)
      message(SEND_ERROR "${source} includes ${header}, which is in a later layer")
    endif()
  endforeach()
endforeach()
