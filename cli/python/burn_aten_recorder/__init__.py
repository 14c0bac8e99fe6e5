"""The parts of `record.py`. Import `Recorder` from there: these may change in any release."""
