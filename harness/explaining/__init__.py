"""From a fault to what its bug report needs: the smallest input, reproducers and the fix."""
