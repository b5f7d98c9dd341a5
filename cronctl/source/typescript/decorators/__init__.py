"""Jobs that are declared by a decorator: @nestjs/schedule's, a wrapper of those, or the project's own."""
