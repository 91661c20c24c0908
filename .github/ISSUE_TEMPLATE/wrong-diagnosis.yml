name: Wrong diagnosis
description: A false alarm, a missed failure, a wrong step or checkpoint, or a log that was not read.
body:
  - type: textarea
    id: truth
    attributes:
      label: What really happened
      description: How did the run end, what was the cause, and how do you know?
    validations:
      required: true
  - type: textarea
    id: report
    attributes:
      label: What logdoctor said
      description: >-
        Paste the output of `logdoctor diagnose LOG --format markdown`. It masks the credentials, user names, hosts and
        addresses that it recognises; check it for others.
    validations:
      required: true
  - type: textarea
    id: log
    attributes:
      label: The log
      description: >-
        Attach the file as it is, compressed if it is large, since pasting loses the carriage returns of progress bars.
        Nothing in it is masked, so remove secrets first. If you cannot share it all, give its start, its end and the
        lines around the trouble.
    validations:
      required: true
  - type: input
    id: version
    attributes:
      label: Version
      description: The output of `logdoctor --version`.
    validations:
      required: true
  - type: input
    id: trainer
    attributes:
      label: Trainer
      description: The program that printed the log, and its version.
  - type: textarea
    id: configuration
    attributes:
      label: Configuration
      description: Your `logdoctor.toml`, if you have one.
      render: toml
  - type: checkboxes
    id: permission
    attributes:
      label: Use as a test
      options:
        - label: This log may be added to the project's tests, under the MIT licence.
