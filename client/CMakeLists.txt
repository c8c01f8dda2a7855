uc_add_subfolders()
