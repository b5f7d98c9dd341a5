"""TypeScript itself: parsing, modules, scopes, values, evaluation and call sites. It names no scheduler."""

ENDINGS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
