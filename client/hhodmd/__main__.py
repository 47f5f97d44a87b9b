from hhodmd.cli import main

if __name__ == "__main__":  # a worker's children import this module too
    main()
