"""`m.models`: options in, a sampler run, a result out."""
