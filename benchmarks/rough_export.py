"""The columns of the export that `rough_line.write_historian` writes."""

COLUMNS = {
    "input": "LC1.MIC101.OUT",
    "output": "LC1.MIC101.PV",
    "disturbances": ["inlet_flow=LC1.WT100.PV", "inlet_moist=LC1.MT100.PV"],
    "brand": "LC1.RECIPE",
    "mode": "LC1.MIC101.MODE",
}
