"""Our own changes to TensorFlow, planted faults and fixes, and the judging of any patch."""
