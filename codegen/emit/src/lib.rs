//! Wait counters, hazards and code objects.
