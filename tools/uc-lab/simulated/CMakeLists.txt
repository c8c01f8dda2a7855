uc_library(lab_simulated PUBLIC uc::docker uc::mesh PRIVATE uc::proto uc::resolver)
uc_program(uc-lab-machine main.cc uc::lab_simulated uc::api uc::dns uc::init)
