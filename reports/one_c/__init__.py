"""A month's file for 1C:Бухгалтерия, in EnterpriseData 1.21."""
