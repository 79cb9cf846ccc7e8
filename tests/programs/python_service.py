"""A threaded service with a C extension. Usage: python_service.py SECONDS

Two threads compute, and so wait for the GIL. One calls the extension, which calls back. Six wait for a slow backend.
It ends once they have used so much CPU time.
"""
import socket
import sys
import threading
import time

import python_extension

deadline = time.process_time() + float(sys.argv[1])


def planted_hot_function():
    total = 0
    for number in range(200000):
        total += number * number
    return total


def compute():
    while time.process_time() < deadline:
        planted_hot_function()


def called_back():
    return python_extension.grind(200000)


def extend():
    while time.process_time() < deadline:
        python_extension.call(called_back)
        python_extension.call(called_back)


def planted_wait(connection):
    connection.send(b"?")
    return connection.recv(1)


def ask(connection):
    while planted_wait(connection):
        pass


def answer_slowly(connections):
    while time.process_time() < deadline:
        for connection in connections:
            connection.recv(1)
            time.sleep(0.02)
            connection.send(b"!")
    for connection in connections:
        connection.recv(1)
        connection.close()


near, far = zip(*(socket.socketpair() for _ in range(6)))
for target, *arguments in [compute], [compute], [extend], [answer_slowly, far], *([ask, each] for each in near):
    threading.Thread(target=target, args=arguments).start()
