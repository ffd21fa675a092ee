defaults: [compact, _self_]
weights: coco_retinanet
