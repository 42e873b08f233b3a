# Moves an archive's writable variables to the sections that RDD_PER_PROCESS stands for. Otherwise,
# in a program that links librdd statically, they would go to executors with the program's globals.
# The build runs this with `cmake -P`, and sets ARCHIVE, OBJDUMP and OBJCOPY.
execute_process(COMMAND ${OBJDUMP} -h ${ARCHIVE} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " \\.(data|bss)[^ ]*" sections "${listing}")
list(TRANSFORM sections STRIP)
list(REMOVE_DUPLICATES sections)
list(FILTER sections EXCLUDE REGEX "^\\.data\\.rel\\.ro($|\\.)")
list(TRANSFORM sections REPLACE "^(\\.data.*)" "--rename-section=\\1=rdd_per_process")
list(TRANSFORM sections REPLACE "^(\\.bss.*)" "--rename-section=\\1=rdd_per_process_zeros")
execute_process(COMMAND ${OBJCOPY} ${sections} ${ARCHIVE} COMMAND_ERROR_IS_FATAL ANY)
