"""Works out which file each library name would load, by the rules of glibc's loader or Windows'. Loads nothing."""
