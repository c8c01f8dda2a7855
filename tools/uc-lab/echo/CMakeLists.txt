# It runs in images that hold no libraries. Without debug data its bytes, and so the cached images,
# are the same in every checkout.
uc_program(uc-lab-echo main.cc)
_uc_add_sources(uc-lab-echo PRIVATE tools/uc-lab/echo)
target_link_libraries(uc-lab-echo PRIVATE Threads::Threads)
target_link_options(uc-lab-echo PRIVATE -static -s LINKER:--build-id=none)
