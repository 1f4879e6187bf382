"""Many independent runs of one workload under one budget: from a pass to a reliability figure."""
