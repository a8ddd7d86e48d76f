"""What `import maxent_cli` offers: results that can be asked questions, and that give data frames."""
