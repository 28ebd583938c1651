"""What runs inside the training process.

It needs only the standard library of Python 3.9 and the Keras that the script imports, so that it
can work in an environment where nothing of fitscope is installed.
"""
