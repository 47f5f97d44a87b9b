"""Prints the contract: python -m hhodmd_service.contract > openapi/openapi.json"""

import json

from hhodmd_service.app import Service


def contract() -> str:
    return json.dumps(Service().openapi(), indent=2)


if __name__ == "__main__":
    print(contract())
