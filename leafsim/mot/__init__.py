"""Vehicle look-up through the DVSA MOT History API, and analysis of MOT histories."""
