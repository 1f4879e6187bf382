"""One eval suite run twice, raw and through the gateway, to show that the gateway changes nothing."""
