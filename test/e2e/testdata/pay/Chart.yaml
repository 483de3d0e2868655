apiVersion: v2
name: pay
description: A team's chart, with its context beside its Deployment.
version: 1.0.0
