"""The forms that start a job and that label one."""
