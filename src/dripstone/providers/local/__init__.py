"""The embedded model: mistral.rs on this machine, with the schema enforced while decoding.

A call goes down through these modules:

- `provider` is what a run talks to, and `chat` puts its request in mistral.rs's terms.
- `engine` gives the calls of every thread and event loop their turns at one loaded model.
- `loading` starts that model, from the files that `weights` finds and `cache` keeps.
- `worker` controls the process that the model lives in, and `child` is that process's program.

The model has a process to itself because mistral.rs cannot be interrupted while it reads a prompt,
which can take minutes, and holds Python's global lock while it loads, which would freeze every
thread. A process can be killed, and gives all of its memory back.
"""
