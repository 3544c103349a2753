"""`verify`: loading and running a model on s390x, against amd64."""
