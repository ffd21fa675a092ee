weights: compact  # or the path of any torchvision Faster R-CNN checkpoint
label: 1  # the class, by number or COCO name; null for all classes
architecture: null  # recognised from the checkpoint
size: null  # the shorter side in pixels that the detector sees; by default its own
float32: false
device: null  # a GPU, if there is one
