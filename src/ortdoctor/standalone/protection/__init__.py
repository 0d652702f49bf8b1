"""A session that survives its GPU: the mechanics of both `ortdoctor.Session` and `run --fallback`."""
