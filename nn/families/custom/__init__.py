"""A user's own model: a Python function, or an ONNX file on the same planes and move numbers.

Users' models depend on every plane and number here, so none may ever change.
"""
