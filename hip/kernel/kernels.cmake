# The target `kernels` compiles the device code into the build folder. The
# results are committed beside the source, so that users need no GPU compiler.
# Another clang gives other bytes, which is why the version is fixed.
find_program(GPUSPIN_CLANG clang-19)
if(NOT GPUSPIN_CLANG)
  add_custom_target(kernels
    COMMAND ${CMAKE_COMMAND} -E echo "device code needs clang-19, lld-19, llvm-19 and clang-tools-19"
    COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()

# Vega's two compute chips, and every CDNA and RDNA chip that this clang knows.
set(chips
  900 906 908 90a 940 941 942
  1010 1011 1012 1013 1030 1031 1032 1033 1034 1035 1036
  1100 1101 1102 1103 1150 1151 1152 1200 1201)
list(TRANSFORM chips PREPEND --offload-arch=gfx)

set(out ${CMAKE_BINARY_DIR}/kernel)
set(headers ${CMAKE_CURRENT_LIST_DIR}/../ledger.h ${CMAKE_CURRENT_LIST_DIR}/../program_kernel.h ${CMAKE_CURRENT_LIST_FILE})
file(MAKE_DIRECTORY ${out})

# A fixed name and unit id keep the checkout's path out of the output.
function(compile_kernels source name compiler)
  add_custom_command(OUTPUT ${out}/${name} DEPENDS ${CMAKE_CURRENT_LIST_DIR}/${source} ${headers}
    WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR} VERBATIM
    COMMAND ${compiler} ${ARGN} -O3 -Wall -Wextra -Werror -fuse-cuid=none -fno-ident ${source} -o ${out}/${name})
endfunction()

function(compile_for_amd source name)
  # Code object 4 loads on HIP 5. The atomic optimizer only adds work where one
  # thread does the atomic.
  set(amd -x hip --offload-device-only -nogpuinc -nogpulib -mcode-object-version=4 -mllvm -amdgpu-atomic-optimizer-strategy=None)
  compile_kernels(${source} ${name}.bundle ${GPUSPIN_CLANG} ${amd} ${chips})
  # clang 20 is the first to know gfx950. `make kernels` installs conda-forge's.
  compile_kernels(${source} ${name}.linked ${CMAKE_SOURCE_DIR}/.cache/clang-20.1.8/bin/clang-20 ${amd} --offload-arch=gfx950 --no-gpu-bundle-output)
  # Its linker signs the file with the package's build, which may change.
  add_custom_command(OUTPUT ${out}/${name}.gfx950.co DEPENDS ${out}/${name}.linked
    COMMAND llvm-objcopy-19 --remove-section=.comment ${out}/${name}.linked ${out}/${name}.gfx950.co)
endfunction()

compile_for_amd(kernels.hip amd)
compile_for_amd(program.hip program)

# The driver compiles PTX for any later chip. Only sm_90 has the early release.
set(ptx -x cuda --cuda-device-only -nocudainc -nocudalib -Wno-unknown-cuda-version -S -Xclang -target-feature -Xclang)
compile_kernels(kernels.hip sm_50.ptx ${GPUSPIN_CLANG} ${ptx} +ptx63 --cuda-gpu-arch=sm_50)
compile_kernels(kernels.hip sm_90.ptx ${GPUSPIN_CLANG} ${ptx} +ptx78 --cuda-gpu-arch=sm_90)

add_custom_target(kernels DEPENDS ${out}/amd.bundle ${out}/amd.gfx950.co ${out}/program.bundle ${out}/program.gfx950.co
  ${out}/sm_50.ptx ${out}/sm_90.ptx)
