"""The learners that use the structure of a reward machine: CRM, QRM and HRM."""
