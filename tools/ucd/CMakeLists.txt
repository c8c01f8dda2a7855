uc_program(ucd main.cc uc::api uc::dns uc::join uc::init uc::relay)
