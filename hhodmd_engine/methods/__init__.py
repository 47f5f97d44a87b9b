"""The paper's fit and ours behind one protocol, with the choice of their settings and the test of forecasts."""
