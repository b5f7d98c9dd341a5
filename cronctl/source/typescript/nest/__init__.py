"""NestJS: which modules an application loads, and which classes they provide."""
