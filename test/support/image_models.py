import timm


def resnet(dropout):
    rates = {"drop_rate": dropout, "drop_path_rate": dropout}
    return timm.create_model("test_resnet", num_classes=3, **rates)
