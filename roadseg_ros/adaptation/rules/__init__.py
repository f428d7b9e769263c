"""The update rules: the paper's, and the default one."""
