defaults: [paper]
