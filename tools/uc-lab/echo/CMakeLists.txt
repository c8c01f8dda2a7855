# The echo server is static, because its images hold no libraries. It is stripped so that its bytes,
# and with them the cached images, are the same in every checkout.
uc_library(lab_echo PUBLIC Threads::Threads)
uc_program(uc-lab-echo main.cc uc::lab_echo)
target_link_options(uc-lab-echo PRIVATE -static -s LINKER:--build-id=none)
