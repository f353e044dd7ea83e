"""fastclf's compiled loops. Private: any name here may change in any release."""
