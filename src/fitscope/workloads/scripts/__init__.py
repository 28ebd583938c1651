"""The built-in workloads: plain Keras scripts that users can download, edit and upload again."""
