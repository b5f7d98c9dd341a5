"""TypeScript itself: parsing, modules, scopes, values, evaluation and call sites. It names no library."""
