# It runs in images that hold no libraries. Without debug data its bytes, and so the cached images,
# are the same in every checkout.
uc_library(lab_echo PUBLIC Threads::Threads)
uc_program(uc-lab-echo main.cc uc::lab_echo)
target_link_options(uc-lab-echo PRIVATE -static -s LINKER:--build-id=none)
