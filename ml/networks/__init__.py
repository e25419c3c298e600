"""Pretrained backbones, and the devices and runtimes that execute them."""
