"""Recurrent networks, which no library collects, from PyTorch's layers."""

from typing import Any

import torch
from torch import nn

from .seeds import VOCABULARY


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, 16)
        self.lstm = nn.LSTM(16, 16, num_layers=2, bidirectional=True, batch_first=True)
        self.tags = nn.Linear(32, 9)

    def forward(self, ids: Any) -> Any:
        return self.tags(self.lstm(self.embedding(ids))[0]).log_softmax(-1)


class LanguageModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, 16)
        self.rnn = nn.RNN(16, 24)
        self.words = nn.Linear(24, VOCABULARY)

    def forward(self, ids: Any, state: Any) -> Any:
        hidden, state = self.rnn(self.embedding(ids), state)
        return self.words(hidden), state


class TextRecognizer(nn.Module):
    """CRNN: convolutions reduce a line of text to columns, which an LSTM reads."""

    def __init__(self) -> None:
        super().__init__()
        first = [nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        second = [nn.Conv2d(8, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d((4, 1))]
        self.convolutions = nn.Sequential(*first, *second)
        self.lstm = nn.LSTM(16, 16, bidirectional=True)
        self.letters = nn.Linear(32, 27)

    def forward(self, line: Any) -> Any:
        columns = self.convolutions(line).squeeze(2).permute(2, 0, 1)
        return self.letters(self.lstm(columns)[0])


class VoiceDetector(nn.Module):
    """One chunk of a stream: a spectrum by convolution, and an LSTM whose state the caller keeps."""

    def __init__(self) -> None:
        super().__init__()
        self.spectrum = nn.Conv1d(1, 16, 16, stride=8, bias=False)
        self.encoder = nn.Sequential(nn.Conv1d(8, 16, 3, padding=1), nn.ReLU())
        self.lstm = nn.LSTM(16, 16)
        self.speech = nn.Linear(16, 1)

    def forward(self, chunk: Any, hidden: Any, cell: Any) -> Any:
        real, imaginary = self.spectrum(nn.functional.pad(chunk[:, None], (0, 8), "reflect")).chunk(2, 1)
        frames = self.encoder((real**2 + imaginary**2).sqrt()).permute(2, 0, 1)
        states, last = self.lstm(frames, (hidden, cell))
        return self.speech(states.relu()).sigmoid().mean(0), last


class Translator(nn.Module):
    """Two GRUs, with Luong's attention between them."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, 16)
        self.encoder, self.decoder = nn.GRU(16, 16, batch_first=True), nn.GRU(16, 16, batch_first=True)
        self.mix, self.words = nn.Linear(32, 16), nn.Linear(16, VOCABULARY)

    def forward(self, source: Any, target: Any) -> Any:
        memory, state = self.encoder(self.embedding(source))
        hidden, _ = self.decoder(self.embedding(target), state)
        context = (hidden @ memory.transpose(1, 2)).softmax(-1) @ memory
        return self.words(self.mix(torch.cat([hidden, context], -1)).tanh())
