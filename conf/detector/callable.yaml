# Any function from an RGB image to (boxes, scores) or (boxes, scores, classes), or a class whose instances are one.
target: null  # module.name, installed or in the current folder
arguments: {}  # keywords for the function, or for the class's constructor
