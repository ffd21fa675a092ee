defaults: [compact, _self_]
weights: coco_resnet50_v2
